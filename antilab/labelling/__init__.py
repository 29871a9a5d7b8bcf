"""The web page on which people label mail: a gateway's, or a folder's."""
