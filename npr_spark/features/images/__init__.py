"""Image files: `decoding` turns bytes into upright pixels, and `network` pixels into features."""
