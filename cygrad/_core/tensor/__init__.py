"""The tensor: its header, storage and dtype, and the ways to make and read one."""
