"""People's own scan files. `files` is the way in; each format's library is imported when it is first met."""
