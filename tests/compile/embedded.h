// Shows that the rule finds a header by its path from the root.
#define FROM_HEADER 70
