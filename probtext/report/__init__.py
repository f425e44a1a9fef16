"""Tables, figures and an HTML page for any run. `report.Report` assembles them."""
