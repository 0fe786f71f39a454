"""The subjects that ship. `built_in.py` registers them."""
