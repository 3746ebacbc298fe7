"""The condition of facades, graded from photos: PCINet, its maps, and street imagery."""

from culicast.facade.photos import load_photo

__all__ = ["load_photo"]
