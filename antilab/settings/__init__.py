"""The settings: their schema (`schema`, a module per section), and reading them as people write them."""
