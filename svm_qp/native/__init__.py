"""The fast algorithms. Arrays in, arrays out: nothing here knows of a QP or an SVM."""
