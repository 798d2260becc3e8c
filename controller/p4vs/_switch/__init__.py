"""A target and the controller put together: live, or over captures."""
