# cython: profile=True, linetrace=True, language_level=3
"""The kinds of function for which Cython fires events."""

def numbers(n):
    for i in range(n):
        yield i

def stubborn():
    try:
        yield 1
    except KeyError:
        yield 2
    finally:
        print("finally")

def delegating(inner):
    return (yield from inner)

async def waiting(awaitable):
    try:
        await awaitable
    except KeyError:
        return "caught"

async def stream():
    yield 1
    yield 2

def managed(manager):
    with manager:
        yield

cpdef int descend(int n, callback) except -1:
    if n:
        descend(n - 1, callback)
    callback()
    return n

# Its end is not reported.
cpdef int without_gil():
    with nogil:
        return 1

# Its end is reported twice.
def overruled(callback):
    callback()
    try:
        return 1
    finally:
        return 2
