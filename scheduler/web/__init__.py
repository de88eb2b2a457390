"""The pages of `muster ui` and of a scheduler's `--http`: one Flask application.

serving     listening, for either of them
app         who may ask for what, and what every page has
site        what the pages act on
dashboard   the jobs and the cluster, with `metrics`
job_pages   one job, its results, and the buttons that steer it
new_job     from dropped files to a job, which is a `drafts.Draft` until it is submitted
drafting    the steps of that; `again` makes a draft from a job, and `recipe` a command
controls    a spec's options as a form, which `filled` reads back
reader      the process that reads users' files, whose side of it is `reading`
runner      runs jobs where there is no cluster
"""
