"""One back end for each kind of device, behind the interface in `interface.pxd`."""
