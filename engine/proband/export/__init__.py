"""Tables from the log and the stored codebooks. No study code runs here."""
