// Package backstage is what the command and the sandbox say to each other that is no part of the sandbox's API.
package backstage

import "context"

type recovering struct{}

// ToRecover returns a context under which the sandbox knows an account by the name that this journal's test gave it.
func ToRecover(ctx context.Context, journal string) context.Context {
	return context.WithValue(ctx, recovering{}, journal)
}

// Recovering returns the journal that ToRecover was given, or "".
func Recovering(ctx context.Context) string {
	journal, _ := ctx.Value(recovering{}).(string)
	return journal
}
