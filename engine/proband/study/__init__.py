"""What authors write, and how it is loaded and checked. Nothing here touches a database."""
