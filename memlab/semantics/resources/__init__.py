"""Values that refer to an allocation without being memrefs: those of a user's types, and sparse tensors."""
