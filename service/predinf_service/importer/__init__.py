"""`predinf import`: a file's streams, sent to a running daemon under their live names."""
