// Package model defines a person, the changes that may be made to one, and the errors
// that the other layers report.
package model

// Person is one row of the person table.
type Person struct {
	ID int64 `json:"id" example:"1" format:"int64" validate:"required"`
	// Name is null only in rows that were written by other means than this service.
	Name   *string `json:"name" example:"Li Lei" validate:"required" extensions:"x-nullable"`
	Age    *int    `json:"age" example:"30" validate:"required" extensions:"x-nullable"`
	Gender *string `json:"gender" example:"male" validate:"required" extensions:"x-nullable"`
} // @name Person

// Page is a run of people in id order.
type Page struct {
	People []Person `json:"people"`
	// Next is the value of "after" that gives the next page, or null on the last one.
	Next *int64 `json:"next"`
}

// Precondition reports whether a write may go ahead, given the stored person.
// A nil Precondition always holds.
type Precondition func(stored Person) bool
