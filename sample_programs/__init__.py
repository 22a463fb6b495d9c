"""Sample programs, in folders by topic."""
