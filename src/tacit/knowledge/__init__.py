"""Pages, review, promotion and changesets."""
