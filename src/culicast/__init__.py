"""Culicast: an MLOps platform for mosquito-borne disease control."""
