// Runs the controls of the builder's form.
