"""The faults of `drill.py`. Each function yields one outcome for each fault that it causes."""
