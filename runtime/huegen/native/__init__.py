"""Planning work for the kernels in csrc/. Every shape is checked here, before native code sees it."""
