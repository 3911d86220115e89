"""Models that learn labels from content. They see arrays only, and never the database."""
