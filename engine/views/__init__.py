"""The read model: answers to every question that changes nothing."""
