"""An incremental, parallel builder for a package of Cython modules."""
