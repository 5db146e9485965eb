"""Has the fields that play and record sound and video, and the pictures that study code makes."""
