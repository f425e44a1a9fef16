"""What the table formats share: header detection, column selection and the conversion of rows."""
