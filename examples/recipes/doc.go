// Package recipes has code to copy into your own program: one job in each file.
// docs/recipes.md explains them. It is not an API, and may change at any time.
package recipes
