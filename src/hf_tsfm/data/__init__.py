"""Files and Hub datasets as `datasets.Dataset`, and the windows cut from them."""
