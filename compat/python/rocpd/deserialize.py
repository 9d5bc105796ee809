"""Not supported. Running it names the nearest way in kernlight."""

from _kernlight_compat import become

if __name__ == "__main__":
    become("rocpd.deserialize")
