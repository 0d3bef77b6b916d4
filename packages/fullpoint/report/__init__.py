"""The reproduction report, made from the results and models that exist."""
