"""Names every drop, and balances the switch's books."""
