"""Tables, figures and the HTML page. They read stored results and run nothing."""
