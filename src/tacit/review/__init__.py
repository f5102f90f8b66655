"""Review, promotion and changesets."""
