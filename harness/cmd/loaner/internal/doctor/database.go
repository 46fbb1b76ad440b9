package doctor

import (
	"context"
	"fmt"

	"github.com/loaner/loaner/sandbox/guard"
)

func (e *exam) checkDatabase(ctx context.Context) (string, error) {
	box, err := guard.New(e.policy)
	if err != nil {
		return "", err
	}
	database := box.Database
	status, err := database.Status(ctx)
	if err == nil {
		err = database.Check(ctx)
	}
	return fmt.Sprintf("%s has %d tables; %s", status.Name, len(status.Tables), status.Summary()), err
}
