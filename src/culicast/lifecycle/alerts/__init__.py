"""Alerts: what needs a person's attention, told once on each channel."""

from culicast.lifecycle.alerts.addresses import channels
from culicast.lifecycle.alerts.sending import close_ended, recent, send_new

__all__ = ["channels", "close_ended", "recent", "send_new"]
