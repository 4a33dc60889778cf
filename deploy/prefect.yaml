# The deployments, for a Prefect server and work pool that you already run.
#   export COHORTML_PROJECT=/srv/cohortml
#   prefect worker start --pool cohortml --type process &
#   prefect --no-prompt deploy --all --prefect-file deploy/prefect.yaml
# The worker needs cohortml installed, and the project's folder at that path.
name: cohortml

# The flows come from the installed package, so there is no code to fetch.
pull:
  - prefect.deployments.steps.set_working_directory:
      directory: "{{ $COHORTML_PROJECT }}"

definitions:
  common: &common
    work_pool:
      name: cohortml
      # A run that names any other project is refused.
      job_variables:
        env:
          COHORTML_SERVED_PROJECT: "{{ $COHORTML_PROJECT }}"
    parameters:
      project: "{{ $COHORTML_PROJECT }}"

deployments:
  - <<: *common
    name: scheduled
    entrypoint: cohortml.flows.deployments.surveillance
    schedules:
      - cron: "0 2 * * *"
        timezone: UTC
  - <<: *common
    name: scheduled
    entrypoint: cohortml.flows.deployments.train
    schedules:
      - cron: "0 4 1 * *"
        timezone: UTC
  - <<: *common
    name: on-demand
    entrypoint: cohortml.flows.deployments.evaluate
  - <<: *common
    name: on-demand
    entrypoint: cohortml.flows.deployments.portability
