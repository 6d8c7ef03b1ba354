int combine(int a, int b) { return a * b; }
int declared(int value) { return value + 100; }
