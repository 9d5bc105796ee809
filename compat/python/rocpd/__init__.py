"""RPD's package. kernlight has `schema`; the other modules say what to use in their place."""
