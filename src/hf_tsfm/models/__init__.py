"""Everything that ships inside a checkpoint. One flat folder, because remote code is copied flat."""
