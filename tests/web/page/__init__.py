"""The page and the saved report in real browsers. As a package, its tests share one Chromium."""
