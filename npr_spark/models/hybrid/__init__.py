"""The default model: a blend of named signals, and a second stage that re-ranks its best."""
