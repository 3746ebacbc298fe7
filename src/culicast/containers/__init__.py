"""Which water containers hold Aedes pupae."""
