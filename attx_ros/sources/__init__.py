"""Topics, bags, photos and reconstructions, turned into frames."""
