# Importing this module gives `Tensor` its operators and subscripts.
