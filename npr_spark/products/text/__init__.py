"""From text to terms, and from terms to vectors."""
