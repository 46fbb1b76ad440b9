import { rows } from "../../lib/database.js";
import { requireUser } from "../../lib/session.js";
import { createTask, deleteTask, renameTask } from "./actions.js";
import { Done } from "./done.js";

// Four server actions post to this page's URL.
export default async function Tasks() {
  const user = await requireUser();
  const tasks = rows(
    "select *, (select count(*) from steps where task_id = tasks.id) as steps from tasks where user_id = ? order by id",
    user.id,
  );
  return (
    <>
      <h1>Tasks</h1>
      <form action={createTask}>
        <input name="title" aria-label="New task" required />
        <button type="submit">Add</button>
      </form>
      <ul>
        {tasks.map((task) => (
          <li key={task.id} data-id={task.id}>
            <Done id={task.id} done={task.done === 1} /> <span className="title">{task.title}</span>{" "}
            <small>{task.steps} steps</small>
            <form action={renameTask.bind(null, task.id)}>
              <input name="title" aria-label="Title" defaultValue={task.title} required />
              <button type="submit">Rename</button>
            </form>
            <form action={deleteTask.bind(null, task.id)}>
              <button type="submit">Delete</button>
            </form>
          </li>
        ))}
      </ul>
    </>
  );
}
