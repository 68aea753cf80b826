"""What a client needs: requests, views, errors and the socket client. Cheap to import."""
