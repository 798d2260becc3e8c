"""The page that `translate --report` writes."""
