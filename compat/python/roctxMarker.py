"""RPD's markers, as the marks and regions of kernlight."""

from kernlight._backend import native

emitMarker = native.mark
pushMarker = native.push
popMarker = native.pop
