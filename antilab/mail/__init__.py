"""Mail as bytes: headers, MIME, mailboxes and SMTP. Nothing here knows about tests or filters."""
