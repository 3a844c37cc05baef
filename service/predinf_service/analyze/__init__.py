"""`predinf analyze`: a file's series through the same streams that the daemon keeps."""
