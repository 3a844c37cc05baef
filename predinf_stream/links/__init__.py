"""Which stream predicts which: finding links, and using and watching those that are proved."""
