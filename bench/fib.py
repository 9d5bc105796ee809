"""Prints the seconds that recursive fib(N) takes. A second argument names a peer to turn on."""

import sys
import time


def fib(n: int) -> int:
    return n if n < 2 else fib(n - 1) + fib(n - 2)


def main() -> None:
    peer = sys.argv[2] if len(sys.argv) > 2 else None
    if peer == "cProfile":
        import cProfile

        cProfile.Profile().enable()
    elif peer == "VizTracer":
        from viztracer import VizTracer

        # Its default buffer is a ring of a million calls. Nothing is saved, which is in its favour.
        tracer = VizTracer(verbose=0)
        tracer.start()
    elif peer == "rocprofsys":
        import rocprofsys

        rocprofsys.profile().start()
    start = time.perf_counter()
    fib(int(sys.argv[1]))
    print(time.perf_counter() - start)
    if peer == "VizTracer":
        tracer.stop()


main()
