"""One message, from any API's or framework's JSON."""
